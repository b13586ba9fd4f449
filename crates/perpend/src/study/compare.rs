//! Methods side by side on one problem.

use std::time::Instant;

use super::Assessment;
use crate::{Data, Error, Fit, GradientDescent, Method, Problem, Result, Settings};

/// How one method did.
#[derive(Clone, Debug)]
pub struct Contestant {
    /// As the caller gave it.
    pub name: String,
    /// On the training rows.
    pub fit: Fit,
    /// On the test rows, if there are any.
    pub test: Option<Assessment>,
    /// The time that the fit took.
    pub seconds: f64,
    /// (objective − optimum) / optimum
    pub gap: f64,
    /// The distance from the optimal coefficients, over their length, both on standardised columns.
    pub distance: f64,
}

impl Contestant {
    /// Batch, stochastic, mini-batch with momentum and with decay, and the exact solution.
    pub fn usual_methods() -> Vec<(String, Method)> {
        let plain = GradientDescent::default();
        let minibatch = GradientDescent { batch_size: Some(32), ..plain };
        let methods = [
            ("batch", plain.into()),
            ("stochastic", GradientDescent { batch_size: Some(1), ..plain }.into()),
            ("minibatch+momentum", GradientDescent { momentum: Some(0.9), ..minibatch }.into()),
            ("minibatch+decay", GradientDescent { decay: 0.01, ..minibatch }.into()),
            ("direct", Method::Auto),
        ];
        methods.into_iter().map(|(name, method)| (name.to_owned(), method)).collect()
    }
}

impl Problem<'_> {
    /// Solves by each method in turn, in place of the one in `settings`. The limit on iterations
    /// and the rules for iterative methods apply to those alone.
    pub fn compare(
        &self,
        methods: &[(String, Method)],
        test: Option<&dyn Data>,
        settings: &Settings<'_>,
    ) -> Result<Vec<Contestant>> {
        if self.data.shape().targets != 1 || methods.is_empty() {
            return Err(Error::unsupported(
                "a comparison needs a single target, and at least one method",
            ));
        }
        let exact =
            Settings { threads: settings.threads, seed: settings.seed, ..Settings::default() };
        let settings_of = |method: Method| match method {
            Method::Auto | Method::Direct | Method::ActiveSet | Method::Components(_) => {
                Settings { method, tol: settings.tol, ..exact }
            }
            _ => Settings { method, ..*settings },
        };
        methods
            .iter()
            .try_for_each(|(_, method)| self.with_task(&settings_of(*method), |_| Ok(())))?;
        let (optimum, spreads) = (self.solve_with(&exact)?, self.data.spreads(settings.threads)?);
        let length = |coef: &mut dyn Iterator<Item = f64>| {
            coef.zip(&spreads.deviation)
                .map(|(b, deviation)| (b * deviation).powi(2))
                .sum::<f64>()
                .sqrt()
        };
        let run = |(name, method): &(String, Method)| {
            let began = Instant::now();
            let fit = self.solve_with(&settings_of(*method))?;
            let (seconds, excess) =
                (began.elapsed().as_secs_f64(), fit.objective() - optimum.objective());
            let apart = length(&mut fit.coef.iter().zip(&optimum.coef).map(|(a, b)| a - b));
            Ok(Contestant {
                name: name.clone(),
                test: test.map(|test| fit.assess(test, settings.threads)).transpose()?,
                seconds,
                gap: if excess > 0.0 { excess / optimum.objective() } else { 0.0 },
                distance: if apart > 0.0 {
                    apart / length(&mut optimum.coef.iter().copied())
                } else {
                    0.0
                },
                fit,
            })
        };
        methods.iter().map(run).collect()
    }
}
