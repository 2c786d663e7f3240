from .api.graphs import region_graph as region_graph
from .api.hierarchies import hierarchy as hierarchy
from .api.hierarchies import segment as segment
from .api.partitions import superpixels as superpixels
from .files.images import read_image as read_image
from .files.labels import write_labels as write_labels
from .graph.adjacency import RegionGraph as RegionGraph
from .pictures.outlines import overlay as overlay
from .regions.tree import Hierarchy as Hierarchy

__version__: str
