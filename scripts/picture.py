"""Make the manual's pictures from the figures of reports: python -m scripts.picture"""

from io import BytesIO
from pathlib import Path

from PIL import Image

import sim
from sim.report.canvas import DPI, export_figure

DOCS = Path(__file__).parent.parent / "docs"
GALLERY_FIGURES = {  # the figure that represents each built-in scenario
    "staircase": "tracks",
    "cue_conflict": "thresholds_and_optimum",
    "metamers": "psychometric_test",
    "ernst_2007": "thresholds",
    "ventriloquism": "bias",
    "acerbi_2018": "same",
    "recalibration": "aftereffect",
    "binding_window": "psychometric_test",
    "detection": "d_prime",
    "redundant_signals": "distributions",
    "drugowitsch_2014": "speed_high",
    "v_h": "final_block_and_test",
    "vs_h": "objects_and_prototypes",
    "h_v": "hand",
    "yildirim_jacobs_2013": "learning_curves",
    "mvh_simulation": "haptic_pca",
    "newly_sighted": "repeated_tests",
    "battery": "ernst_prior_course",
}


def save_picture(scenario: str, figure_names: list[str], dpi: int, output_path: Path) -> None:
    """Run `scenario`, and save the named figures side by side, with a palette that keeps the file small."""
    figures = sim.run(scenario, workers=1).figures()
    panels = [Image.open(BytesIO(export_figure(figures[name], "png"))) for name in figure_names]
    width = sum(panel.width for panel in panels)
    height = max(panel.height for panel in panels)
    picture = Image.new("RGB", (width, height), "white")
    x_offset = 0
    for panel in panels:
        picture.paste(panel, (x_offset, (height - panel.height) // 2))
        x_offset += panel.width
    resized_picture = picture.resize((width * dpi // DPI, height * dpi // DPI), Image.Resampling.LANCZOS)
    resized_picture.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2).save(output_path, optimize=True)


if __name__ == "__main__":
    save_picture(
        "yildirim_jacobs_2013", ["objects_and_prototypes", "learning_curves"], 140, DOCS / "picture.png"
    )
    (DOCS / "gallery").mkdir(exist_ok=True)
    for scenario, figure_name in GALLERY_FIGURES.items():
        save_picture(scenario, [figure_name], 110, DOCS / "gallery" / f"{scenario}.png")
