def save_estimator(*a):
    raise NotImplementedError
