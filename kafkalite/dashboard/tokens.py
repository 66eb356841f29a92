"""The secret that opens a dashboard, and its place in the dashboard's address."""

import secrets

# A browser sends no fragment. The page takes the token out of it, and gives it with each call.
BEFORE_TOKEN = "/#token="


def new_token() -> str:
    return secrets.token_hex(24)
