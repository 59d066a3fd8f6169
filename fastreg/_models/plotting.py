def plot_model(*a):
    raise NotImplementedError
