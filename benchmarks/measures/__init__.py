"""One module for each measure. Each `run` returns raw figures, and judges none of them."""
