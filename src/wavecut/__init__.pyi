from . import metrics as metrics
from .core.windows import LargeImage as LargeImage
from .food import FoodModel as FoodModel
from .food import Meal as Meal
from .food import foods as foods
from .food import train as train
from .io import draw_graph as draw_graph
from .io import open_image as open_image
from .io import overlay as overlay
from .io import read_hierarchy as read_hierarchy
from .io import read_image as read_image
from .io import read_labels as read_labels
from .io import write_labels as write_labels
from .regions import Hierarchy as Hierarchy
from .regions import RegionGraph as RegionGraph
from .regions import SNcut as SNcut
from .regions import hierarchy as hierarchy
from .regions import region_graph as region_graph
from .regions import segment as segment
from .superpixel import TiledLabels as TiledLabels
from .superpixel import fms as fms
from .superpixel import slic as slic
from .superpixel import superpixels as superpixels
from .vector import polygons as polygons
from .vector import write_polygons as write_polygons

__version__: str
