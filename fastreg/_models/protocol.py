from fastreg._data.parameters import Parameterised


class Regressor(Parameterised): ...
