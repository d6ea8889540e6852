from _wamprobe_launcher import launch

if __name__ == "__main__":
    launch()
