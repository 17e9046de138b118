//! Random numbers are refused, but what is computed from them may not depend on them.
//!
//! Dropout that keeps everything compares them with a rate of 0, or adds 1 and rounds down. So their bounds are followed.

use super::binding::Binding;
use super::faults::Fault;
use super::walk::Walker;
use crate::Result;
use crate::graph::Shape;

/// A tensor of random numbers from `least` up to but without `end`.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    shape: Shape,
    least: f32,
    end: f32,
}

impl Walker<'_> {
    /// Notes the bounds of the refused `output` of a node, if that draws uniform random numbers.
    pub fn note_noise(&mut self, operator: &str, inputs: &[Binding], output: &Binding) {
        let is_uniform =
            matches!(operator, "RandomUniform" | "StatelessRandomUniform" | "StatelessRandomUniformV2");
        let shape = || Shape::from_signed(self.scope.graph[inputs.first()?.tensor()?].integers()?).ok();
        if is_uniform && let Some((fault, shape)) = output.fault().zip(shape()) {
            self.noise.insert(fault, Noise { shape, least: 0.0, end: 1.0 });
        }
    }

    /// The result of a node that takes random numbers, if it is a constant or has bounds too.
    pub fn follow_noise(&mut self, operator: &str, inputs: &[Binding]) -> Result<Option<Binding>> {
        let noise =
            |(at, input): (usize, &Binding)| Some((at, input.fault()?, *self.noise.get(&input.fault()?)?));
        let Some((position, fault, noise @ Noise { shape, least, end })) =
            inputs.iter().enumerate().find_map(noise)
        else {
            return Ok(None);
        };
        let graph = &mut self.scope.graph;
        let other = inputs.iter().find_map(Binding::tensor).filter(|&other| graph[other].shape.is_empty());
        let number = other.and_then(|other| graph[other].elements::<f32>()?.first().copied());
        let constant = match (operator, number) {
            ("Floor", _) if end <= least.floor() + 1.0 => graph.scalar(least.floor()),
            ("GreaterEqual", Some(rate)) if position == 0 && rate <= least => {
                graph.booleans(&[], |_| true)?
            }
            ("Add" | "AddV2", Some(shift)) => {
                return Ok(Some(
                    self.derive(fault, Noise { least: least + shift, end: end + shift, ..noise }),
                ));
            }
            ("Mul", Some(factor)) if factor > 0.0 => {
                return Ok(Some(
                    self.derive(fault, Noise { least: least * factor, end: end * factor, ..noise }),
                ));
            }
            _ => return Ok(None),
        };
        Ok(Some(Binding::Tensor(graph.broadcast_to(constant, &shape)?)))
    }

    fn derive(&mut self, cause: Fault, noise: Noise) -> Binding {
        let fault = self.faults.derive(vec![cause]);
        self.noise.insert(fault, noise);
        Binding::Refused(fault)
    }
}
