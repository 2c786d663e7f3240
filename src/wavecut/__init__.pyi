from . import metrics as metrics
from .api.graphs import region_graph as region_graph
from .api.hierarchies import hierarchy as hierarchy
from .api.hierarchies import segment as segment
from .api.meals import Meal as Meal
from .api.meals import foods as foods
from .api.meals import train as train
from .api.partitions import superpixels as superpixels
from .api.published import fms as fms
from .api.published import slic as slic
from .files.images import open_image as open_image
from .files.images import read_image as read_image
from .files.labels import write_labels as write_labels
from .files.matlab import read_hierarchy as read_hierarchy
from .files.truths import read_labels as read_labels
from .graph.adjacency import RegionGraph as RegionGraph
from .items.model import FoodModel as FoodModel
from .pictures.network import draw_graph as draw_graph
from .pictures.outlines import overlay as overlay
from .regions.sncut import SNcut as SNcut
from .regions.tree import Hierarchy as Hierarchy
from .tiling.engines import LargeImage as LargeImage
from .tiling.labels import TiledLabels as TiledLabels

__version__: str
