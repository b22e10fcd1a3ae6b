//! Three small charts over the size of the cluster, as SVG.

use crate::rollout::Figures;

const WIDTH: f64 = 230.0;
const HEIGHT: f64 = 170.0;
const COLOURS: [&str; 2] = ["#0b62c4", "#8a5a00"];

type Line = (&'static str, fn(&Figures) -> f64);

pub(crate) fn svg(all: &[Figures]) -> String {
    let charts: [(&str, &[Line]); 3] = [
        (
            "Time, seconds",
            &[
                ("rollout", |it| it.rollout.seconds),
                ("floor", |it| it.floor),
            ],
        ),
        (
            "Peak memory, MiB",
            &[
                ("controller", |it| it.rollout.controller_mib),
                ("operator", |it| it.rollout.operator_mib),
            ],
        ),
        ("CPU, seconds", &[("controller", |it| it.rollout.cpu)]),
    ];
    let charts = charts.iter().enumerate().map(|(index, (title, lines))| {
        format!(
            "<g transform=\"translate({},40)\">\n{}</g>\n",
            45.0 + index as f64 * (WIDTH + 65.0),
            chart(title, lines, all)
        )
    });
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"900\" height=\"260\" font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"900\" height=\"260\" fill=\"white\"/>\n{}</svg>\n",
        charts.collect::<String>()
    )
}

/// A round step, and how many of them reach `most`.
fn axis(most: f64) -> (f64, u32) {
    let unit = 10f64.powf((most / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|factor| factor * unit)
        .into_iter()
        .find(|step| most / step <= 5.0)
        .unwrap_or(unit);
    (step, (most / step).ceil() as u32)
}

fn chart(title: &str, lines: &[Line], all: &[Figures]) -> String {
    let (x_step, columns) = axis(all.iter().map(|it| it.nodes as f64).fold(1.0, f64::max));
    let (y_step, rows) = axis(
        lines
            .iter()
            .flat_map(|(_, value)| all.iter().map(value))
            .fold(1.0, f64::max),
    );
    let (x, y) = (
        |nodes: f64| nodes / x_step / f64::from(columns) * WIDTH,
        |value: f64| HEIGHT - value / y_step / f64::from(rows) * HEIGHT,
    );
    let text = |x: f64, y: f64, style: &str, text: String| {
        format!("<text x=\"{x:.0}\" y=\"{y:.0}\" {style}>{text}</text>\n")
    };

    let mut svg = text(0.0, -18.0, "font-weight=\"bold\"", title.into())
        + &text(
            WIDTH / 2.0,
            HEIGHT + 36.0,
            "text-anchor=\"middle\"",
            "nodes".into(),
        );
    for value in (0..=rows).map(|row| f64::from(row) * y_step) {
        svg += &format!("<path d=\"M0 {:.0}h{WIDTH}\" stroke=\"#ddd\"/>\n", y(value));
        svg += &text(
            -6.0,
            y(value) + 4.0,
            "text-anchor=\"end\"",
            format!("{}", value as f32),
        );
    }
    for nodes in (0..=columns).map(|column| f64::from(column) * x_step) {
        svg += &text(
            x(nodes),
            HEIGHT + 18.0,
            "text-anchor=\"middle\"",
            nodes.to_string(),
        );
    }
    for (row, ((name, value), colour)) in lines.iter().zip(COLOURS).enumerate() {
        let points: Vec<_> = all
            .iter()
            .map(|it| (x(it.nodes as f64), y(value(it))))
            .collect();
        let path: String = points
            .iter()
            .map(|(x, y)| format!("{x:.1},{y:.1} "))
            .collect();
        svg += &format!(
            "<polyline points=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"2\"/>\n"
        );
        svg.extend(points.iter().map(|(x, y)| {
            format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3\" fill=\"{colour}\"/>\n")
        }));
        svg += &text(
            WIDTH,
            HEIGHT - 24.0 + 15.0 * row as f64,
            &format!("text-anchor=\"end\" fill=\"{colour}\""),
            (*name).into(),
        );
    }
    svg
}
