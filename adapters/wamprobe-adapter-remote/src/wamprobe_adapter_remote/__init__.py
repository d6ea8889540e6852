"""Models in another process: `wamprobe serve`, and `--model ws://host:port`."""

import wamprobe


@wamprobe.hookimpl
def wamprobe_adapters() -> list[wamprobe.Factory]:
    client = f"{__name__}._client:RemoteModel"
    return [
        wamprobe.Factory("ws", client, "ws://host:port: `wamprobe serve`, or an openpi server."),
        wamprobe.Factory("wss", client, "wss://host:port: the same, behind TLS."),
    ]


@wamprobe.hookimpl
def wamprobe_commands() -> list[wamprobe.Factory]:
    summary = "Serve a model from its own environment."
    return [wamprobe.Factory("serve", f"{__name__}._command:serve", summary)]
