//! Draws a chart. Kuva lays out the axes and writes the SVG; the margins are measured here, for
//! text in any script.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use kuva::backend::svg::SvgBackend;
use kuva::render::axis::add_axes_and_grid;
use kuva::render::layout::{ComputedLayout, Layout, TickFormat};
use kuva::render::render::{PathData, Primitive, Scene, TextAnchor};
use kuva::render::theme::Theme;

use super::Plot;
use super::chart::{BLACK, Chart, Mark, Point, Shape, Style};
use super::labels::{Ticks, shortened, width};

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 290.0;
const TOP: f64 = 36.0;
const LINE: f64 = 20.0;

const TEXT_SIZE: u32 = 12;

/// The room for a name beside an axis. One in the legend gets twice as much.
const LONGEST_NAME: f64 = 220.0;

struct Canvas {
    scene: Scene,
    /// From the data, in units of these steps, to the picture.
    frame: ComputedLayout,
    steps: Point,
}

impl Chart {
    pub fn draw(mut self, caption: &'static str) -> Plot {
        (0..2).for_each(|axis| self.undo_short_log(axis));
        let ranges = [0, 1].map(|axis| self.range(axis));
        let down = Ticks::new(&self.y, ranges[1], 6);
        let crowded = Ticks::new(&self.x, ranges[0], 6);
        let names = self.y.names.iter().map(|name| width(&shortened(name, LONGEST_NAME)));
        let left = 38.0 + names.fold(down.widest, f64::max);
        let count = ((WIDTH - left) / (1.6 * crowded.widest + 20.0)).clamp(2.0, 6.0);
        let across = Ticks::new(&self.x, ranges[0], count as usize);
        let right = (0.5 * across.widest + 4.0).max(14.0);
        let height = if self.y.names.is_empty() {
            HEIGHT
        } else {
            (LINE * self.y.names.len() as f64).max(HEIGHT)
        };
        let legend = self.legend(TOP + height + 66.0);
        let bottom = legend.last().map_or(52.0, |(_, [_, y])| y + 14.0 - TOP - height);

        let ([x_min, x_max], [y_min, y_max]) = (across.range, down.range);
        let layout = Layout::new((x_min, x_max), (y_min, y_max))
            .with_theme(Theme {
                grid_color: "#e6e6e6".into(),
                axis_color: BLACK.into(),
                ..Theme::light()
            })
            .with_width(WIDTH)
            .with_height(TOP + height + bottom)
            .with_force_margins(left, right)
            .with_force_margins_y(TOP, bottom)
            .with_x_axis_min(x_min)
            .with_x_axis_max(x_max)
            .with_y_axis_min(y_min)
            .with_y_axis_max(y_max)
            .with_x_tick_step(1.0)
            .with_y_tick_step(1.0)
            .with_x_tick_format(TickFormat::Custom(across.text))
            .with_y_tick_format(TickFormat::Custom(down.text))
            .with_tick_size(TEXT_SIZE);
        let frame = ComputedLayout::from_layout(&layout);
        let steps = [across.step, down.step];
        let mut canvas = Canvas { scene: Scene::new(frame.width, frame.height), frame, steps };
        canvas.scene.font_family = Some("Helvetica, Arial, sans-serif".into());
        add_axes_and_grid(&mut canvas.scene, &canvas.frame, &layout);
        canvas.add_marks(&self.marks);
        canvas.add_titles(&self);
        for (mark, [x, y]) in legend {
            canvas.add_key(mark, [x, y]);
        }
        let view = format!(r#"<svg role="img" viewBox="0 0 {WIDTH} {}""#, canvas.frame.height);
        Plot {
            svg: SvgBackend::new().render_scene(&canvas.scene).replacen("<svg", &view, 1),
            caption,
        }
    }

    /// Where each entry begins. They flow in lines from the height `top` down.
    fn legend(&self, top: f64) -> Vec<(&Mark, Point)> {
        let mut next = [LINE, top];
        let labelled = self.marks.iter().filter_map(|mark| Some((mark, mark.label.as_ref()?)));
        let place = |(mark, label): (_, &String)| {
            let room = 46.0 + width(&shortened(label, 2.0 * LONGEST_NAME));
            let at = if next[0] + room > WIDTH { [LINE, next[1] + LINE] } else { next };
            next = [at[0] + room, at[1]];
            (mark, at)
        };
        labelled.map(place).collect()
    }
}

impl Canvas {
    fn add_marks(&mut self, marks: &[Mark]) {
        let frame = &self.frame;
        let (x, y, width, height) =
            (frame.margin_left, TOP, frame.plot_width(), frame.plot_height());
        // Plots on one page share their names, so equal names must mean equal frames.
        let mut hasher = DefaultHasher::new();
        [x, width, height].map(f64::to_bits).hash(&mut hasher);
        let id = format!("frame-{:x}", hasher.finish());
        let area = format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}"/>"#);
        self.scene.defs.push(format!(r#"<clipPath id="{id}">{area}</clipPath>"#));
        self.scene.add(Primitive::ClipStart { x, y, width, height, id });
        for mark in marks {
            let place = |&[x, y]: &Point| match x.is_finite() && y.is_finite() {
                true => [self.frame.map_x(x / self.steps[0]), self.frame.map_y(y / self.steps[1])]
                    .map(|it| it.clamp(-3e4, 3e4)),
                false => [f64::NAN; 2],
            };
            self.add_shape(mark, &Vec::from_iter(mark.points.iter().map(place)));
        }
        self.scene.add(Primitive::ClipEnd);
    }

    /// The style of a mark, at these places in the picture.
    fn add_shape(&mut self, mark: &Mark, places: &[Point]) {
        let runs = places.split(|place| place[0].is_nan()).filter(|run| !run.is_empty());
        let mut d = String::new();
        let (stroke_width, opacity, dashes) = match mark.style {
            Style::Line { width, dashes } => {
                for run in runs {
                    match *run {
                        [alone] => outline(&mut d, Shape::Circle, alone, 1.5),
                        _ => trace(&mut d, run, ""),
                    }
                }
                (width, None, dashes)
            }
            Style::Dots { shape, radius, opacity } => {
                runs.flatten().for_each(|&at| outline(&mut d, shape, at, radius));
                if opacity > 0.0 { (0.4, Some(opacity), "") } else { (1.1, None, "") }
            }
            Style::Area { opacity } => {
                runs.for_each(|run| trace(&mut d, run, "Z"));
                (1.0, Some(opacity), "")
            }
        };
        let (stroke, fill) = (mark.colour.into(), opacity.map(|_| mark.colour.into()));
        let stroke_dasharray = (!dashes.is_empty()).then(|| dashes.into());
        let path = PathData { d, fill, stroke, stroke_width, opacity, stroke_dasharray };
        self.scene.add(Primitive::Path(Box::new(path)));
    }

    fn add_key(&mut self, mark: &Mark, [x, y]: Point) {
        let places = match mark.style {
            Style::Line { .. } => vec![[x, y], [x + 26.0, y]],
            Style::Dots { .. } => vec![[x + 18.0, y]],
            Style::Area { .. } => {
                Vec::from([[8., -5.], [26., -5.], [26., 5.], [8., 5.]].map(|[a, b]| [x + a, y + b]))
            }
        };
        self.add_shape(mark, &places);
        let label = shortened(mark.label.as_deref().unwrap_or_default(), 2.0 * LONGEST_NAME);
        self.scene.add(text(&label, [x + 32.0, y + 4.0], TextAnchor::Start, None, false));
    }

    fn add_titles(&mut self, chart: &Chart) {
        let (left, height) = (self.frame.margin_left, self.frame.plot_height());
        let middle = left + 0.5 * self.frame.plot_width();
        let across = shortened(&chart.x.title, self.frame.plot_width() - LINE);
        let down = shortened(&chart.y.title, height);
        let titles = [
            text(&chart.title, [0.5 * WIDTH, 21.0], TextAnchor::Middle, None, true),
            text(&across, [middle, TOP + height + 41.0], TextAnchor::Middle, None, false),
            text(&down, [17.0, TOP + 0.5 * height], TextAnchor::Middle, Some(-90.0), false),
        ];
        self.scene.elements.extend(titles);
        for (row, name) in chart.y.names.iter().enumerate() {
            let at = [left - 9.0, self.frame.map_y(row as f64) + 4.0];
            self.scene.add(text(&shortened(name, LONGEST_NAME), at, TextAnchor::End, None, false));
        }
    }
}

/// Kuva would read text between dollar signs as a formula.
fn text(
    content: &str,
    [x, y]: Point,
    anchor: TextAnchor,
    rotate: Option<f64>,
    bold: bool,
) -> Primitive {
    let (content, size) =
        (content.replace('$', "\\$"), if bold { TEXT_SIZE + 2 } else { TEXT_SIZE });
    Primitive::Text { x, y, content, size, anchor, rotate, bold, color: None }
}

fn trace(path: &mut String, places: &[Point], ending: &str) {
    for (k, [x, y]) in places.iter().enumerate() {
        _ = write!(path, "{}{x:.1} {y:.1}", if k == 0 { 'M' } else { 'L' });
    }
    *path += ending;
}

fn outline(path: &mut String, shape: Shape, [x, y]: Point, r: f64) {
    let corners: &[Point] = match shape {
        Shape::Circle => {
            let (left, across) = (x - r, 2.0 * r);
            _ = write!(
                path,
                "M{left:.1} {y:.1}a{r} {r} 0 1 0 {across} 0a{r} {r} 0 1 0 -{across} 0"
            );
            return;
        }
        Shape::Triangle => &[[0.0, -1.3], [1.2, 0.9], [-1.2, 0.9]],
        Shape::Square => &[[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]],
        Shape::Diamond => &[[0.0, -1.3], [1.3, 0.0], [0.0, 1.3], [-1.3, 0.0]],
    };
    trace(path, &Vec::from_iter(corners.iter().map(|[a, b]| [x + r * a, y + r * b])), "Z");
}
