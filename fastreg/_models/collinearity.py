def vif(*a):
    raise NotImplementedError
