//! How an online fit remembers its rows, and what it asks of a problem.

use crate::constraint::Feasible;
use crate::error::Rule;
use crate::stream::constrains_intercept;
use crate::{Error, GradientDescent, Method, Result, Rolling, Specification, Threads};

/// The factor of this many columns takes 800 MB.
const MOST_RECURSIVE_COLUMNS: usize = 10_000;

/// The steps of this many take 5 GB.
const MOST_COLUMNS: usize = 1 << 26;

/// What an online fit keeps of its rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    /// A triangular factor, at p² a row. The answer is that of a fresh fit in which every later
    /// row has multiplied a row's weight by `forgetting`.
    Recursive {
        /// Above 0 and at most 1, which forgets nothing.
        forgetting: f64,
    },
    /// The last rows themselves.
    Window(Rolling),
    /// A few numbers for each column, at p a row. With a rate, row t takes the textbook step of
    /// rate / (1 + decay · t) on the raw columns.
    Gradient {
        /// Above 0 and at most 1, which forgets nothing.
        forgetting: f64,
        /// Without one, the steps adapt to the rows.
        learning_rate: Option<f64>,
        /// How fast that rate falls.
        decay: f64,
    },
}

impl Specification {
    pub(super) fn is_plain(&self) -> bool {
        self.penalty().is_none() && self.constraints.is_empty()
    }

    /// A standardised penalty needs deviations, which are lost where the intercept is taken out.
    pub(super) fn is_separable(&self, feasible: &Feasible) -> bool {
        !constrains_intercept(feasible) && (!self.standardize || self.penalty().is_none())
    }

    pub(super) fn check(&self, columns: usize, memory: &Memory) -> Result<Feasible> {
        memory.check()?;
        let (most, advice) = match memory {
            Memory::Gradient { .. } => (MOST_COLUMNS, ""),
            _ => (MOST_RECURSIVE_COLUMNS, "; the method \"sgd\" takes more"),
        };
        if columns > most {
            return Err(Error::Unsupported(format!(
                "there are {columns} columns, and the limit of this online fit is {most}{advice}"
            )));
        }
        self.penalty().check(columns)?;
        Feasible::new(&self.constraints, columns, self.intercept, Threads::default())
    }
}

impl Memory {
    /// From the settings that users give. `Auto` is exact, and `sgd` takes gradient steps.
    pub fn new(method: Method, forgetting: Option<f64>, rolling: Rolling) -> Result<Self> {
        let refuse = |what: &str| Err(Error::unsupported(what));
        let memory = match method {
            _ if rolling.window.is_none() && rolling != Rolling::default() => {
                return refuse("min_rows and solve_dependent need a window");
            }
            Method::Auto if rolling.window.is_none() => {
                Self::Recursive { forgetting: forgetting.unwrap_or(1.0) }
            }
            Method::Auto if forgetting.is_none() => Self::Window(rolling),
            _ if rolling.window.is_some() => {
                return refuse("a window takes neither forgetting nor gradient steps");
            }
            Method::Gradient(descent) if takes_plain_steps(descent) => Self::Gradient {
                forgetting: forgetting.unwrap_or(1.0),
                learning_rate: descent.learning_rate,
                decay: descent.decay,
            },
            _ => {
                return refuse(
                    "an online fit takes the method \"auto\" or \"sgd\", and of the gradient \
                     settings only learning_rate and its decay",
                );
            }
        };
        memory.check().map(|()| memory)
    }

    fn check(&self) -> Result<()> {
        let forgetting = match *self {
            Self::Window(Rolling { window: None, .. }) => {
                return Err(Error::unsupported("an online window needs a length"));
            }
            Self::Window(rolling) => return rolling.check(),
            Self::Recursive { forgetting } => forgetting,
            Self::Gradient { forgetting, learning_rate, decay } => {
                Rule::Positive.check("learning_rate", learning_rate)?;
                Rule::NotNegative.check("decay", decay)?;
                if learning_rate.is_some() && forgetting != 1.0 {
                    let rule = "left out with a learning_rate, which itself sets the pace";
                    return Err(Error::setting("forgetting", forgetting, rule));
                }
                if learning_rate.is_none() && decay != 0.0 {
                    return Err(Error::setting("decay", decay, "given with a learning_rate"));
                }
                forgetting
            }
        };
        if forgetting > 0.0 && forgetting <= 1.0 {
            return Ok(());
        }
        Err(Error::setting("forgetting", forgetting, "above 0 and at most 1"))
    }
}

/// Rows come in their own order, and a rate is always on the raw columns.
fn takes_plain_steps(descent: GradientDescent) -> bool {
    let GradientDescent { learning_rate, decay, shuffle, scale, batch_size, .. } = descent;
    let plain =
        GradientDescent { learning_rate, decay, shuffle, scale, batch_size, ..Default::default() };
    descent == plain
        && batch_size.is_none_or(|rows| rows == 1)
        && (scale || learning_rate.is_some())
}
