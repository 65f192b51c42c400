"""The `suture` command.

A script runs in a Python of its own, started in the ordinary way, so nothing about it is imitated. When it imports
suture, a variable in its environment starts the recorder, which answers the command as the script exits.
"""


class CommandError(Exception):
    """The command cannot do its job. The message names the cause."""
