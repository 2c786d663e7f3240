from .drawing import draw_graph as draw_graph
from .drawing import overlay as overlay
from .ground_truth import read_labels as read_labels
from .images import open_image as open_image
from .images import read_image as read_image
from .labels import write_labels as write_labels
from .matlab import read_hierarchy as read_hierarchy
