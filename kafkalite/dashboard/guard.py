"""Who may use the dashboard, and what the others are told."""

from kafkalite.web.access import AccessControl


class Guard(AccessControl):
    UNKNOWN_HOST = "The dashboard does not answer to this host name. Give it to kl-ui --allow-host."
    TOKEN_TO_LOOK = (
        "This page needs its token. Open the whole address that kl-ui or kl-cluster status prints."
    )
    TOKEN_TO_CHANGE = "Changes need the dashboard's token."
    READ_ONLY = "On this address the dashboard is read-only. Start kl-ui with KL_UI_TOKEN set."
