def load(*a):
    raise NotImplementedError
