//! What a plot holds, in the units of its data.

pub type Point = [f64; 2];

/// Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
pub const BLUE: &str = "#0072b2";
pub const RED: &str = "#d55e00";
pub const GREEN: &str = "#009e73";
pub const BLACK: &str = "#222222";
pub const GREY: &str = "#999999";
pub const COLOURS: [&str; 7] = [BLUE, RED, GREEN, "#cc79a7", "#e69f00", "#56b4e9", BLACK];

/// Colour is never the only difference between two series.
const DASHES: [&str; 7] = ["", "7 3", "2 2", "9 3 2 3", "4 4", "12 3", "1 4"];
const SHAPES: [Shape; 4] = [Shape::Circle, Shape::Triangle, Shape::Square, Shape::Diamond];

/// A longer line keeps only the extremes of each stretch.
const MOST_VERTICES: usize = 1200;

#[derive(Clone, Copy)]
pub enum Shape {
    Circle,
    Triangle,
    Square,
    Diamond,
}

#[derive(Clone, Copy)]
pub enum Style {
    /// It breaks at any point that is not finite.
    Line {
        width: f64,
        dashes: &'static str,
    },
    /// Hollow at an opacity of 0.
    Dots {
        shape: Shape,
        radius: f64,
        opacity: f64,
    },
    Area {
        opacity: f64,
    },
}

pub struct Mark {
    pub points: Vec<Point>,
    pub style: Style,
    pub colour: &'static str,
    /// Its entry in the legend.
    pub label: Option<String>,
    /// Whether the axes must make room for it.
    pub is_framed: bool,
}

#[derive(Default)]
pub struct Axis {
    pub title: String,
    /// The marks hold logarithms to base 10, which the ticks undo.
    pub is_log: bool,
    /// Ticks fall on whole numbers only.
    pub is_count: bool,
    /// For 0, 1, 2 and so on, in place of ticks.
    pub names: Vec<String>,
    /// In place of that of the marks.
    pub range: Option<[f64; 2]>,
}

pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// From the back to the front.
    pub marks: Vec<Mark>,
}

impl Axis {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn log(title: impl Into<String>) -> Self {
        Self { is_log: true, ..Self::new(title) }
    }

    pub fn count(title: impl Into<String>) -> Self {
        Self { is_count: true, ..Self::new(title) }
    }
}

impl Mark {
    pub fn new(
        points: impl IntoIterator<Item = Point>,
        style: Style,
        colour: &'static str,
    ) -> Self {
        Self { points: points.into_iter().collect(), style, colour, label: None, is_framed: true }
    }

    /// The line of the series with this number.
    pub fn line(series: usize, points: impl IntoIterator<Item = Point>) -> Self {
        let dashes = DASHES[(series + series / COLOURS.len()) % DASHES.len()];
        let points = thinned(points.into_iter().collect());
        Self::new(points, Style::Line { width: 1.8, dashes }, COLOURS[series % COLOURS.len()])
    }

    /// The scatter of the series with this number.
    pub fn dots(series: usize, points: impl IntoIterator<Item = Point>) -> Self {
        let style =
            Style::Dots { shape: SHAPES[series % SHAPES.len()], radius: 2.4, opacity: 0.55 };
        Self::new(points, style, COLOURS[series % COLOURS.len()])
    }

    /// The same for series that may coincide: each rings those before it.
    pub fn rings(series: usize, points: impl IntoIterator<Item = Point>) -> Self {
        let (shape, radius) = (SHAPES[series % SHAPES.len()], 2.0 + 1.25 * series.min(5) as f64);
        Self { style: Style::Dots { shape, radius, opacity: 0.0 }, ..Self::dots(series, points) }
    }

    pub fn spot(point: Point, shape: Shape, colour: &'static str) -> Self {
        Self::new([point], Style::Dots { shape, radius: 5.0, opacity: 1.0 }, colour)
    }

    /// A dashed line to compare with, which the axes may cut short.
    pub fn guide(from: Point, to: Point) -> Self {
        Self::new([from, to], Style::Line { width: 1.0, dashes: "5 4" }, BLACK).unframed()
    }

    /// A guide across the whole plot, at this value of the axis with this number.
    pub fn level(axis: usize, at: f64) -> Self {
        let end = |far: f64| if axis == 0 { [at, far] } else { [far, at] };
        Self::guide(end(f64::MIN), end(f64::MAX))
    }

    /// Nothing but a point that the axes must include.
    pub fn room(point: Point) -> Self {
        Self::new([point], Style::Area { opacity: 0.0 }, "none")
    }

    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    pub fn unframed(self) -> Self {
        Self { is_framed: false, ..self }
    }
}

impl Chart {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, marks: Vec<Mark>) -> Self {
        Self { title: title.into(), x, y, marks }
    }

    /// Makes a logarithmic axis plain if it would not show two powers of ten.
    pub fn undo_short_log(&mut self, number: usize) {
        let [low, high] = self.range(number);
        let axis = if number == 0 { &mut self.x } else { &mut self.y };
        if !axis.is_log || high - low >= 2.0 {
            return;
        }
        // Guides run to the ends of the floats, and must stay there.
        let undo = |it: f64| if it.abs() < 300.0 { 10f64.powf(it) } else { it };
        (axis.is_log, axis.range) = (false, axis.range.map(|ends| ends.map(undo)));
        let points = self.marks.iter_mut().flat_map(|mark| &mut mark.points);
        points.for_each(|point| point[number] = undo(point[number]));
    }

    /// What the axis with this number shows: the finite framed points, with a margin.
    pub fn range(&self, axis: usize) -> [f64; 2] {
        let points = self.marks.iter().filter(|it| it.is_framed).flat_map(|it| &it.points);
        let points = points.filter(|point| point.iter().all(|it| it.is_finite()));
        [&self.x, &self.y][axis]
            .range
            .unwrap_or_else(|| padded(points.map(|point| point[axis]), 0.04))
    }
}

/// The least and the greatest finite value.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let values = values.into_iter().filter(|value| value.is_finite());
    values.map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// The extent with a margin. It is never empty, nor too long for a float.
pub fn padded(values: impl IntoIterator<Item = f64>, share: f64) -> [f64; 2] {
    let [low, high] = extent(values).unwrap_or([0.0, 1.0]).map(|end| end.clamp(-1e300, 1e300));
    let margin = match (high - low, low.abs()) {
        (length, size) if length > (1e-11 * size).max(1e-290) => share * length,
        (_, size) if size > 1e-290 => 0.1 * size,
        _ => 1.0,
    };
    [low - margin, high + margin]
}

fn thinned(points: Vec<Point>) -> Vec<Point> {
    if points.len() <= MOST_VERTICES {
        return points;
    }
    let extremes = |stretch: &[Point]| {
        let known = || (0..stretch.len()).filter(|&k| stretch[k][1].is_finite());
        let order = |&a: &usize, &b: &usize| stretch[a][1].total_cmp(&stretch[b][1]);
        let [a, b] = [known().min_by(order), known().max_by(order)].map(Option::unwrap_or_default);
        [stretch[a.min(b)], stretch[a.max(b)]]
    };
    points.chunks(points.len().div_ceil(MOST_VERTICES / 2)).flat_map(extremes).collect()
}
