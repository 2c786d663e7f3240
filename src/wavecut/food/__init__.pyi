from .items import Meal as Meal
from .items import foods as foods
from .items import train as train
from .model import FoodModel as FoodModel
