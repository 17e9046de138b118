//! Entry points: the main graph and each other signature, with the tensors that callers can reach.

use flatling_schema::view::{Model, NamedTensor, Signature};
use flatling_schema::{I32, Tables};

use super::graph::ModelGraph;
use super::{PlanBuilder, Preserve, Value, lower};
use crate::error::{Error, Result, refuse};
use crate::plain;
use crate::plan::{Entry, PortRecord, Span};
use crate::tensor::{Affine, TensorInfo};

/// Each signature is lowered on its own, so a damaged file must not list a great many.
const MOST_SIGNATURES: usize = 256;

/// Lowers every entry point, and returns their records.
pub(super) fn lower_entries(model: Model, plan: &mut PlanBuilder) -> Result<Span, Error> {
    let signatures = model.signatures()?;
    refuse(signatures.len() > MOST_SIGNATURES, "more than 256 signatures")?;
    let is_main =
        |signature: Result<Signature, _>| signature.and_then(|signature| signature.subgraph()) == Ok(0);
    let main = signatures.iter().position(is_main);
    let others = (0..signatures.len()).filter(|&index| Some(index) != main);

    let records = plan.table::<Entry>(1 + others.clone().count(), |_| Ok(()))?;
    for (position, signature) in core::iter::once(main).chain(others.map(Some)).enumerate() {
        let entry = lower_entry(model, signature.map(|index| signatures.get(index)).transpose()?, plan)?;
        plan.store(records.offset() + position * size_of::<Entry>(), &[entry]);
    }
    Ok(records)
}

fn lower_entry(model: Model, signature: Option<Signature>, plan: &mut PlanBuilder) -> Result<Entry, Error> {
    let (subgraph, name, input_names, output_names) = match signature {
        Some(signature) => {
            (signature.subgraph()?, signature.key()?, signature.inputs()?, signature.outputs()?)
        }
        None => Default::default(),
    };
    let graph = ModelGraph::new(model, subgraph as usize)?;
    let (inputs, outputs) = (graph.view().inputs()?, graph.view().outputs()?);
    refuse(inputs.len().max(outputs.len()) > 4096, "more than 4,096 inputs or outputs")?;
    let preserve = plan.config.preserve;
    let inner = if preserve == Preserve::Everything { graph.tensor_count() } else { 0 };
    let records = plan.table::<PortRecord>(inputs.len() + outputs.len() + inner, |_| Ok(()))?;
    let mut ports = Ports { graph, next_record: records.offset() };

    plan.spend(name.len() / 16)?;
    lower::enter(&graph, plan)?;
    ports.add(plan, indices(inputs), input_names, &|plan, input| {
        plan.allocate(input, preserve != Preserve::Outputs)
    })?;
    // The caller writes all inputs before the first step, even those that no step reads.
    plan.tick();
    let first_step = plan.cursors.steps as u32;
    lower::lower_nodes(&graph, plan)?;
    ports.add(plan, indices(outputs), output_names, &|plan, output| plan.value(output))?;
    ports.add(plan, 0..inner as i32, Tables::default(), &|plan, tensor| {
        Ok(plan.find(tensor)?.unwrap_or(Value::EMPTY))
    })?;
    plan.tick();

    let name = plan.constant(name.as_bytes())?;
    Ok(Entry {
        name: plan.span(name),
        ports: records,
        inputs: inputs.len() as u16,
        outputs: outputs.len() as u16,
        first_step,
        end_step: plan.cursors.steps as u32,
    })
}

fn indices(list: &[I32]) -> impl Iterator<Item = i32> {
    list.iter().map(|index| index.get())
}

type Names<'a> = Tables<'a, NamedTensor<'a>>;
type Locate<'a> = &'a dyn Fn(&mut PlanBuilder, &TensorInfo) -> Result<Value>;

struct Ports<'a> {
    graph: ModelGraph<'a>,
    next_record: usize,
}

impl<'a> Ports<'a> {
    fn add(
        &mut self,
        plan: &mut PlanBuilder,
        tensors: impl Iterator<Item = i32>,
        names: Names<'a>,
        locate: Locate,
    ) -> Result<(), Error> {
        for index in tensors {
            let record = self.record(plan, index, names, locate);
            plan.store(self.next_record, &[record.map_err(|cause| self.graph.blame(cause, Some(index)))?]);
            self.next_record += size_of::<PortRecord>();
        }
        Ok(())
    }

    fn record(
        &self,
        plan: &mut PlanBuilder,
        index: i32,
        names: Names<'a>,
        locate: Locate,
    ) -> Result<PortRecord> {
        let (tensor, view) = (self.graph.tensor(index)?, self.graph.tensor_view(index)?);
        let name = self.graph.port_name(index, names)?;
        plan.spend(1 + (names.len() + name.len()) / 16)?;
        let is_affine =
            tensor.is_quantized() && tensor.quantization.scales.len() == 1 && tensor.data.is_none();
        let affine = if is_affine { tensor.affine()? } else { Affine { scale: 0.0, zero_point: 0 } };
        let values = [
            locate(plan, &tensor)?,
            plan.constant(name.as_bytes())?,
            plan.constant(plain::bytes(view.shape()?))?,
        ];
        let [data, name, shape] = values.map(|value| plan.span(value));
        Ok(PortRecord { data, name, shape, affine, dtype: tensor.dtype as i32 })
    }
}
