"""The findings that rest on raw frames. Each camera is judged on its own."""
