"""How every backend is shown a picture, and what it is told in the place of one."""

import base64

from bridge.core.media import File

PICTURE_UNSEEN = "[The visitor sent a picture that could not be shown to you.]"


def data_url(picture: File) -> str:
    return f"data:{picture.mime};base64,{base64.b64encode(picture.data).decode()}"
