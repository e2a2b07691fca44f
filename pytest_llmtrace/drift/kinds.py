"""The kinds of change, in the words that reports use."""

PROMPT = "prompt drift"
MODEL = "model drift"
PARAMETER = "parameter drift"
TOOL_DEFINITION = "tool definition drift"
TOOL_ARGUMENT = "tool argument drift"
TOOL_RESULT = "tool result drift"
SIDE_CALL = "side call drift"
OUTPUT = "output drift"
ADDED = "call added"
DROPPED = "call dropped"
RENAMED = "node renamed"
EDITED = "golden edited"

# These are no drift: the task could not be judged.
FAILED = "call failed"
PROVIDER_ERROR = "provider error"
NO_GOLDEN = "no golden"
DAMAGED = "golden unreadable"
STOPPED = "request stopped"
NOT_SAVED = "trajectory unusable"
ERRORS = (FAILED, PROVIDER_ERROR, NO_GOLDEN, DAMAGED, STOPPED, NOT_SAVED)
