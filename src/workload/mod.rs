//! From an object to the pods that it stands for: what its controller makes, and what the API server then does.

mod kinds;
mod reading;
mod subject;

pub use kinds::Controller;
pub use subject::Subject;
