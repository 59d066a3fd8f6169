def summarise(*a):
    raise NotImplementedError
