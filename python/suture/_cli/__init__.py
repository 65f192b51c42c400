"""Implements the `suture` command.

The user's script runs in a separate Python process, started in the ordinary way, so that nothing about its environment
has to be imitated. When it imports suture, an environment variable starts the recorder, which writes the command's
answer to a file as the script exits.
"""


class CommandError(Exception):
    """The command cannot do its job. The message names the cause."""
