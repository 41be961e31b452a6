"""Trying the login of the admin room's account."""

from bridge.config.models import Admin
from bridge.matrix.admin_room import AdminRoom
from bridge.matrix.errors import Denied, MatrixError
from bridge.matrix.login import Login
from bridge.operating.check.findings import Finding, failed, ok, plainly


async def try_admin_room(config: Admin, login: Login) -> Finding:
    try:
        await AdminRoom(config, login).try_out()
    except Denied as refusal:
        return failed(f"Nobody would be told: {refusal}.")
    except MatrixError as error:
        return failed(f"Its account cannot sign in ({plainly(error)}).")
    return ok(f"{config.user_id} signs in, and tells {', '.join(config.invite)}.")
