//! The image and the chart, with real Pods, in the cluster that `KUBECONFIG` names. Azure and PostgreSQL run here.
//!
//! ```text
//! KUBECONFIG=FILE CREDITGATE_TEST_IMAGE=REPOSITORY:TAG CREDITGATE_TEST_HOST=IP \
//!   cargo test --test install -- --ignored --skip upgrade::
//! ```
//!
//! The cluster needs the image, a default StorageClass and a route from its Pods to this machine's `IP`. It must not
//! have creditgate already. A test that passes removes all that it installed, and one that fails leaves it to be seen.

mod books;
mod guide;
mod lifecycle;
mod release;
mod rolling;
mod upgrade;
