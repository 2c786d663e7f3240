from .items import FoodModel as FoodModel
from .items import Meal as Meal
from .items import foods as foods
from .training import train as train
