class GroupedModels: ...


def fit_groups(*a):
    raise NotImplementedError
