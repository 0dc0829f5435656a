//! Draws the sweep of batch sizes.

use plotters::prelude::*;

use crate::Result;
use crate::report::Sweep;

/// From Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

const FONT: &str = "sans-serif";

/// An SVG of the time per row against the batch size, both on logarithmic axes.
pub fn batch_sizes(sizes: &[usize], sweeps: &[Sweep], rows: usize) -> Result<String> {
    let points = |sweep: &Sweep| {
        let nanoseconds = sweep.times.iter().map(|times| times.percentile(50) * 1e6 / rows as f64);
        Vec::from_iter(sizes.iter().map(|size| size.ilog2()).zip(nanoseconds))
    };
    let all = || sweeps.iter().flat_map(points).map(|(_, time)| time);
    let (least, most) = (all().fold(f64::MAX, f64::min), all().fold(0.0, f64::max));
    let last = sizes.last().map_or(0, |size| size.ilog2());

    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (800, 450)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption(format!("Time per row by batch size: {rows} rows, one thread"), (FONT, 22))
            .margin(15)
            .margin_right(30)
            .x_label_area_size(45)
            .y_label_area_size(60)
            .build_cartesian_2d(0..last, (least / 2.0..most * 2.0).log_scale())?;
        chart
            .configure_mesh()
            .x_desc("Rows in a batch")
            .y_desc("Nanoseconds per row (median)")
            .x_label_formatter(&|power| (1u64 << power).to_string())
            .y_label_formatter(&|time| format!("{}", *time as f32))
            .label_style((FONT, 16))
            .light_line_style(BLACK.mix(0.04))
            .draw()?;
        for (sweep, colour) in sweeps.iter().zip(COLOURS.iter().cycle()) {
            let style = colour.filled().stroke_width(2);
            chart
                .draw_series(LineSeries::new(points(sweep), style).point_size(3))?
                .label(sweep.name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperRight)
            .label_font((FONT, 16))
            .background_style(WHITE)
            .draw()?;
        area.present()?;
    }
    Ok(svg)
}
