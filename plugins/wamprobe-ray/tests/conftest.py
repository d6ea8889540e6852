import os

# This keeps Ray on loopback. Ray reads it on import, which collecting the tests already does.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
