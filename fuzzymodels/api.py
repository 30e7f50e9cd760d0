from fuzzymodels.errors import *
from fuzzymodels.numbers.construct import *
from fuzzymodels.estimators.tanaka import *
from fuzzymodels.estimators.distances import *
from fuzzymodels.estimators.optimal_h import *
from fuzzymodels.solvers.api import *
