//! BATCH_MATMUL as FULLY_CONNECTED operators.

use crate::Options;
use crate::graph::{Graph, Operator};
use flatling_schema::options::BatchMatmulOptions;

use crate::tests::support::*;

#[test]
fn unfolded_products_are_the_same() {
    for (transpose_left, transpose_right) in [(false, false), (true, false), (false, true)] {
        let mut graph = Graph::default();
        let operands = [input(&mut graph, "a", &[2, 1, 4, 4]), input(&mut graph, "b", &[3, 4, 4])];
        let options = BatchMatmulOptions { transpose_left, transpose_right, ..Default::default() };
        let product = graph.add(Operator::BatchMatmul(options), &operands).unwrap();
        graph.add_output("y", product);
        let file = convert(graph.clone(), &Options { unfold_batch_matmul: true, ..Options::default() });
        assert_eq!([count(&file, "BATCH_MATMUL"), count(&file, "FULLY_CONNECTED")], [0, 6]);
        assert_close(&run(&unoptimized(&graph), &samples(&graph)), &run(&file, &samples(&graph)), 120.0);
    }
}
