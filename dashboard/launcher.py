"""Starts Streamlit for `skillcov dashboard`, in the same process, so that no server is orphaned."""

from pathlib import Path

from streamlit import net_util
from streamlit.web import cli
from streamlit.web.server import server_util
from streamlit.web.server.starlette import starlette_websocket

from coverage_core.cli.console import warn
from coverage_core.language import tr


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
    if shared:
        flags.append("--server.allowedHosts=*")
    warn(tr("The dashboard is at {url} (Ctrl-C stops it).", url=f"http://{address}:{port}"))
    cli.main(["run", str(Path(__file__).with_name("app.py")), *flags], standalone_mode=False)


def _trust_only_our_own_pages() -> None:
    """Let a page connect only from the dashboard's own host and port, or a listed origin.

    Streamlit also trusts every port of localhost. For any other page, it asks a web service for
    this machine's address to compare with. No setting turns either off, so we replace them.
    """
    vars(starlette_websocket)["is_url_from_allowed_origins"] = server_util.is_allowed_origin
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)
