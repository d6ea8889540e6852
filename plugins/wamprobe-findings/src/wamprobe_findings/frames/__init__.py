"""The findings that rest on frames. Each camera is judged on its own."""
