from .items import Meal as Meal
from .items import foods as foods
from .model import FoodModel as FoodModel
from .training import train as train
