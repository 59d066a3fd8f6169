from fastreg._models.estimator import Estimator


class Incremental(Estimator): ...
