//! Comparisons, paths and sweeps, each as a table for people and as JSON.

use perpend::Snapshot;
use perpend::iterative::RateSweep;
use perpend::study::Contestant;
use perpend_table::Model;
use serde_json::{Value, json};

use crate::figure::{align, figure, short};
use crate::json::assessment;

/// A path with more coefficients shows only how many are not zero.
const COEFFICIENTS_SHOWN: usize = 10;

/// One result in both forms.
pub struct Report {
    /// For people.
    pub text: String,
    /// For programs.
    pub json: Value,
}

fn titles(titles: &[&str]) -> Vec<String> {
    titles.iter().map(|&title| title.to_owned()).collect()
}

/// Methods side by side.
pub fn comparison(contestants: &[Contestant]) -> Report {
    let header = titles(&[
        "method",
        "train R²",
        "test R²",
        "iterations",
        "seconds",
        "gap",
        "distance",
        "status",
    ]);
    let row = |it: &Contestant| {
        let (train, test) = (it.fit.outcomes[0].r2, it.test.map_or(f64::NAN, |test| test.r2));
        let (iterations, status) = (it.fit.iterations.to_string(), it.fit.status.name().into());
        let [seconds, gap, distance] =
            [it.seconds, it.gap, it.distance].map(|value| figure(value, 2));
        vec![
            it.name.clone(),
            figure(train, 6),
            figure(test, 6),
            iterations,
            seconds,
            gap,
            distance,
            status,
        ]
    };
    let failed = contestants.iter().filter(|it| it.fit.status.is_failure());
    let notes = failed.filter_map(|it| Some(format!("\n{}: {}", it.name, it.fit.reason.as_ref()?)));
    let entry = |it: &Contestant| {
        let fit = &it.fit;
        let figures = json!({
            "status": fit.status.name(),
            "reason": fit.reason,
            "objective": fit.objective(),
            "r2": fit.outcomes[0].r2,
            "test": it.test.map(assessment),
            "iterations": fit.iterations,
            "seconds": it.seconds,
            "gap": it.gap,
            "distance": it.distance,
        });
        (it.name.clone(), figures)
    };
    let text =
        format!("{}\n{}", align(header, contestants.iter().map(row), 6), notes.collect::<String>());
    Report { text: text.trim_end().into(), json: contestants.iter().map(entry).collect() }
}

/// The loss at each rate, and the rate to use.
pub fn rate_sweep(sweep: &RateSweep) -> Report {
    let RateSweep { rates, losses, learning_rate, stable_rate } = sweep;
    let loss = |loss: f64| if loss.is_finite() { figure(loss, 6) } else { "overflow".into() };
    let rows =
        rates.iter().zip(losses).map(|(&rate, &reached)| vec![figure(rate, 3), loss(reached)]);
    let mut text = format!(
        "{}\n\nLearning rate: {}",
        align(titles(&["rate", "loss"]), rows, 1),
        figure(*learning_rate, 3)
    );
    if stable_rate.is_finite() {
        text += &format!(" (steps are stable below {})", figure(*stable_rate, 3));
    }
    let json = json!({ "learning_rate": learning_rate, "stable_rate": stable_rate, "rates": rates, "losses": losses });
    Report { text, json }
}

/// One line for each pair of penalties.
pub fn path(models: &[Model]) -> Report {
    let penalties = |model: &Model| model.penalties().unwrap_or_default();
    let rows = models.iter().map(|model| (penalties(model).map(short).to_vec(), Some(model)));
    Report {
        text: series(&["l1", "l2"], rows.collect()),
        json: json!({ "fits": Value::from_iter(models.iter().map(crate::json)) }),
    }
}

/// One line for each limit of the constraint called `label`. `None` is a limit that cannot be met.
pub fn limit_sweep(label: &str, limits: &[f64], models: &[Option<Model>]) -> Report {
    let multiplier = |model: &Model| {
        model.active.iter().find(|it| it.label == label).map_or(0.0, |it| it.multiplier)
    };
    let rows = limits.iter().zip(models).map(|(&limit, model)| {
        (vec![short(limit), figure(model.as_ref().map_or(f64::NAN, multiplier), 4)], model.as_ref())
    });
    let fits = models.iter().map(|model| model.as_ref().map(crate::json));
    Report {
        text: series(&["limit", "multiplier"], rows.collect()),
        json: json!({ "limits": limits, "fits": Value::from_iter(fits) }),
    }
}

fn series(first_titles: &[&str], rows: Vec<(Vec<String>, Option<&Model>)>) -> String {
    let unknowns = rows.iter().find_map(|row| row.1).map(Model::unknowns);
    let unknowns = unknowns.filter(|all| all.len() <= COEFFICIENTS_SHOWN).unwrap_or_default();
    let mut header = titles(&[first_titles, &["objective", "R²", "non-zero"]].concat());
    header.extend(unknowns.iter().map(|it| it.0.clone()));
    let figures = header.len() - 1;
    header.push("status".into());
    let row = |(mut cells, model): (Vec<String>, Option<&Model>)| {
        if let Some(Model { fit, .. }) = model {
            let non_zero = fit.coef.iter().filter(|&&b| b != 0.0).count();
            cells.extend([
                figure(fit.objective(), 6),
                figure(fit.outcomes[0].r2, 6),
                non_zero.to_string(),
            ]);
            cells.extend(unknowns.iter().map(|it| figure(fit.value(it.1, 0), 5)));
        }
        cells.resize(figures + 1, String::new());
        cells.push(model.map_or("infeasible", |model| model.fit.status.name()).into());
        cells
    };
    align(header, rows.into_iter().map(row), figures)
}

/// A line of progress output, for iterations 1 to 10, 20, 30, …, 100, 200 and so on.
pub fn progress_line(snapshot: &Snapshot<'_>) -> Option<String> {
    let Snapshot { iteration, progress, .. } = *snapshot;
    if !iteration.is_multiple_of(10usize.pow(iteration.checked_ilog10()?)) {
        return None;
    }
    let [loss, norm, rate] = [(progress.loss, 8), (progress.gradient_norm, 3), (progress.rate, 3)]
        .map(|it| figure(it.0, it.1));
    let mut line = format!("iteration {iteration}: loss {loss}, gradient norm {norm}, rate {rate}");
    if !progress.validation_loss.is_nan() {
        line += &format!(", validation loss {}", figure(progress.validation_loss, 8));
    }
    Some(line)
}
