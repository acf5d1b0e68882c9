//! The fields of `onnx.proto` that lead to tensors. The others, among them the tensors' data, are stepped over.

use prost::Message;

#[derive(Message)]
pub(super) struct Model {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "15")]
    pub sparse_initializers: Vec<Sparse>,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(message, optional, boxed, tag = "5")]
    pub tensor: Option<Box<Tensor>>,
    /// A branch, or the body of a loop.
    #[prost(message, optional, boxed, tag = "6")]
    pub graph: Option<Box<Graph>>,
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(uint64, repeated, tag = "1")]
    pub dims: Vec<u64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(message, repeated, tag = "13")]
    pub external_data: Vec<Entry>,
    #[prost(bool, tag = "14")]
    pub is_external: bool,
}

#[derive(Message)]
pub(super) struct Sparse {
    #[prost(message, optional, boxed, tag = "1")]
    pub values: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "2")]
    pub indices: Option<Box<Tensor>>,
}

#[derive(Message)]
pub(super) struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}
