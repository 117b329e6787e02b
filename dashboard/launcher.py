"""Starts Streamlit for `skillcov dashboard`, in the same process, so that no server is orphaned."""

import os
import sys
from pathlib import Path

from streamlit import config, net_util
from streamlit.web import cli
from streamlit.web.server import server_util
from streamlit.web.server.starlette import starlette_websocket

from coverage_core.cli.console import warn
from coverage_core.errors import SkillcovError
from coverage_core.language import tr

# In an installed package this folder is bundled data, which is not on the import path.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from dashboard import access

_SHORT_SECRET = 32  # characters


def check_sharing(address: str, shared: bool, read_only: bool) -> None:
    """Refuse to serve other machines more than the user can have meant."""
    signs_in = access.access_list() is not None
    auth = access.secrets().get("auth")
    if signs_in and auth and len(str(auth["cookie_secret"])) < _SHORT_SECRET:
        warn(tr("Whoever guesses cookie_secret can sign in as anyone. Make it long and random."))
    if signs_in or not shared:
        return
    if auth:
        raise SkillcovError(
            tr(
                "Sign-in is set up, but not who may come in. List `viewers` and `editors` under "
                "[skillcov] in .streamlit/secrets.toml. See docs/how-to/sign-in.md."
            )
        )
    if not read_only:
        raise SkillcovError(
            tr(
                "Without sign-in, --address {host} needs --read-only. To set up sign-in, see "
                "docs/how-to/sign-in.md.",
                host=address,
            )
        )


def launch(address: str, port: int, shared: bool) -> None:
    """Serve the dashboard until it is interrupted."""
    _trust_only_our_own_pages()
    # As flags, these win over the STREAMLIT_ variables that were set for other apps.
    flags = [
        f"--server.address={address}",
        f"--server.port={port}",
        "--server.enableCORS=true",
        "--server.enableXsrfProtection=true",
        "--browser.gatherUsageStats=false",
        "--logger.hideWelcomeMessage=true",  # it may ask a web service for this machine's address
    ]
    url, script = f"http://{address}:{port}", "app.py"
    if signs_in := access.access_list() is not None:
        os.environ[access.GUARDED] = "1"
        # The sign-in holds only at the address to which the provider sends people back.
        callback = access.secrets()["auth"]["redirect_uri"].replace("{port}", str(port))
        url, script = callback.removesuffix("/oauth2callback"), "guarded_app.py"
    if shared or signs_in:
        flags.append("--server.allowedHosts=*")
    # Reading the secrets made Streamlit read its settings, without ours. It would report a change.
    vars(config)["_config_options"] = None
    warn(tr("The dashboard is at {url} (Ctrl-C stops it).", url=url))
    cli.main(["run", str(Path(__file__).with_name(script)), *flags], standalone_mode=False)


def _trust_only_our_own_pages() -> None:
    """Let a page connect only from the dashboard's own host and port, or a listed origin.

    Streamlit also trusts every port of localhost. For any other page, it asks a web service for
    this machine's address to compare with. No setting turns either off, so we replace them.
    """
    vars(starlette_websocket)["is_url_from_allowed_origins"] = server_util.is_allowed_origin
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)
