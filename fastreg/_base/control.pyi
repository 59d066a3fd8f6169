class Control:
    cancelled: bool
    steps_done: int
