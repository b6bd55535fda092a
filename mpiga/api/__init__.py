"""What a Python program calls: `minimize`, `Optimizer` and `launch`."""
