//! Draws the rollouts' time, memory and CPU over the size of the cluster, as three charts in SVG.

use crate::rollout::SizeResult;

const CHART_WIDTH: f64 = 230.0;
const CHART_HEIGHT: f64 = 170.0;
const LEFT_MARGIN: f64 = 45.0;
const GAP_BETWEEN_CHARTS: f64 = 65.0;
/// An axis has at most this many steps.
const MAX_STEPS: f64 = 5.0;
/// The colours of a chart's first and second line.
const COLOURS: [&str; 2] = ["#0b62c4", "#8a5a00"];

const CENTRED: &str = r#"text-anchor="middle""#;
const RIGHT_ALIGNED: &str = r#"text-anchor="end""#;

struct Chart {
    title: &'static str,
    lines: &'static [Line],
}

struct Line {
    name: &'static str,
    value: fn(&SizeResult) -> f64,
}

const CHARTS: [Chart; 3] = [
    Chart {
        title: "Time, seconds",
        lines: &[
            Line {
                name: "rollout",
                value: |result| result.rollout.seconds,
            },
            Line {
                name: "floor",
                value: |result| result.floor_seconds,
            },
        ],
    },
    Chart {
        title: "Peak memory, MiB",
        lines: &[
            Line {
                name: "controller",
                value: |result| result.rollout.controller_mib,
            },
            Line {
                name: "operator",
                value: |result| result.rollout.operator_mib,
            },
        ],
    },
    Chart {
        title: "CPU, seconds",
        lines: &[Line {
            name: "controller",
            value: |result| result.rollout.controller_cpu_seconds,
        }],
    },
];

pub(crate) fn svg(results: &[SizeResult]) -> String {
    let mut svg = String::from(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"900\" height=\"260\" \
         font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"900\" height=\"260\" fill=\"white\"/>\n",
    );
    for (index, chart) in CHARTS.iter().enumerate() {
        let left = LEFT_MARGIN + index as f64 * (CHART_WIDTH + GAP_BETWEEN_CHARTS);
        let elements = draw_chart(chart, results);
        svg += &format!("<g transform=\"translate({left},40)\">\n{elements}</g>\n");
    }
    svg + "</svg>\n"
}

fn draw_chart(chart: &Chart, results: &[SizeResult]) -> String {
    let mut canvas = Canvas::fitting(chart, results);
    canvas.text(0.0, -18.0, r#"font-weight="bold""#, chart.title);
    canvas.text(CHART_WIDTH / 2.0, CHART_HEIGHT + 36.0, CENTRED, "nodes");
    canvas.draw_axes();
    for (index, line) in chart.lines.iter().enumerate() {
        canvas.draw_line(line, results, COLOURS[index]);
        canvas.draw_legend_entry(line, index, COLOURS[index]);
    }
    canvas.svg
}

/// An axis from zero, in round steps.
struct Axis {
    step: f64,
    steps: u32,
}

impl Axis {
    /// Chooses the smallest round step with which [`MAX_STEPS`] steps reach `max`.
    fn reaching(max: f64) -> Self {
        let power_of_ten = 10f64.powf((max / MAX_STEPS).log10().floor());
        let mut step = power_of_ten;
        for factor in [1.0, 2.0, 5.0, 10.0] {
            step = factor * power_of_ten;
            if max / step <= MAX_STEPS {
                break;
            }
        }
        Self {
            step,
            steps: (max / step).ceil() as u32,
        }
    }

    /// The values that get a label.
    fn ticks(&self) -> Vec<f64> {
        (0..=self.steps)
            .map(|index| f64::from(index) * self.step)
            .collect()
    }

    /// Where a value lies on the axis, from 0 at its start to 1 at its end.
    fn fraction(&self, value: f64) -> f64 {
        value / self.step / f64::from(self.steps)
    }
}

/// One chart while it is being drawn. The origin of its coordinates is its top left corner.
struct Canvas {
    node_axis: Axis,
    value_axis: Axis,
    svg: String,
}

impl Canvas {
    /// An empty canvas whose axes have room for all of the chart's points.
    fn fitting(chart: &Chart, results: &[SizeResult]) -> Self {
        let mut max_nodes: f64 = 1.0;
        let mut max_value: f64 = 1.0;
        for result in results {
            max_nodes = max_nodes.max(result.nodes as f64);
            for line in chart.lines {
                max_value = max_value.max((line.value)(result));
            }
        }
        Self {
            node_axis: Axis::reaching(max_nodes),
            value_axis: Axis::reaching(max_value),
            svg: String::new(),
        }
    }

    fn x(&self, nodes: f64) -> f64 {
        self.node_axis.fraction(nodes) * CHART_WIDTH
    }

    fn y(&self, value: f64) -> f64 {
        CHART_HEIGHT - self.value_axis.fraction(value) * CHART_HEIGHT
    }

    fn draw_axes(&mut self) {
        for value in self.value_axis.ticks() {
            let y = self.y(value);
            self.svg += &format!("<path d=\"M0 {y:.0}h{CHART_WIDTH}\" stroke=\"#ddd\"/>\n");
            // The lower precision prints 0.6 where an f64 would print 0.6000000000000001.
            let label = (value as f32).to_string();
            self.text(-6.0, y + 4.0, RIGHT_ALIGNED, &label);
        }
        for nodes in self.node_axis.ticks() {
            let x = self.x(nodes);
            self.text(x, CHART_HEIGHT + 18.0, CENTRED, &nodes.to_string());
        }
    }

    fn draw_line(&mut self, line: &Line, results: &[SizeResult], colour: &str) {
        let mut points = String::new();
        let mut dots = String::new();
        for result in results {
            let x = self.x(result.nodes as f64);
            let y = self.y((line.value)(result));
            points += &format!("{x:.1},{y:.1} ");
            dots += &format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3\" fill=\"{colour}\"/>\n");
        }

        let style = format!(r#"fill="none" stroke="{colour}" stroke-width="2""#);
        self.svg += &format!("<polyline points=\"{points}\" {style}/>\n");
        self.svg += &dots;
    }

    fn draw_legend_entry(&mut self, line: &Line, row: usize, colour: &str) {
        let y = CHART_HEIGHT - 24.0 + 15.0 * row as f64;
        let style = format!(r#"{RIGHT_ALIGNED} fill="{colour}""#);
        self.text(CHART_WIDTH, y, &style, line.name);
    }

    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) {
        self.svg += &format!("<text x=\"{x:.0}\" y=\"{y:.0}\" {style}>{text}</text>\n");
    }
}
