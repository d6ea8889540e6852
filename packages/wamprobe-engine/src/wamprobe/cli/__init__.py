"""The `wamprobe` command, and the parts from which plugins build theirs."""

from ._main import main as main
from ._shared import command_line as command_line
from ._shared import current_registry as current_registry
from ._shared import describe_run as describe_run
from ._shared import execute as execute
from ._shared import metric_options as metric_options
from ._shared import model_option as model_option
from ._shared import nfe_option as nfe_option
from ._shared import run_options as run_options
from ._shared import show_cost as show_cost
from ._shared import show_error as show_error
from ._shared import suite_options as suite_options
from ._shared import wants_all as wants_all
