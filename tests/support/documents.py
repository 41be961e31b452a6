"""Small PDFs, written by the rules of ISO 32000."""

import zlib

# One of the fonts that a reader knows by name. It has Latin letters too.
_FONT = (
    "<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts["
    "<</Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light"
    "/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>"
)
_LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"


def pdf(*pages, is_locked=False):
    """Each page is a text. A locked one has a password that nobody knows."""
    kids = " ".join(f"{4 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 595 842]>>".encode(),
        _FONT.encode(),
    ]
    for text in pages:
        shown = "".join(f"<{line.encode('utf-16-be').hex()}>'" for line in text.splitlines())
        stream = zlib.compress(f"BT/F 9 Tf 12 TL 30 820 Td{shown} ET".encode())
        contents = f"/Contents {len(objects) + 2} 0 R"
        page = f"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>{contents}>>"
        head = b"<</Filter/FlateDecode/Length %d>>" % len(stream)
        objects += [page.encode(), b"%s\nstream\n%s\nendstream" % (head, stream)]
    data, table = bytearray(b"%PDF-1.4\n"), "0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    size = len(objects) + 1
    trailer = f"trailer<</Size {size}/Root 1 0 R{_LOCK if is_locked else ''}>>"
    return bytes(data) + f"xref\n0 {size}\n{table}{trailer}\nstartxref\n{len(data)}\n%%EOF".encode()
