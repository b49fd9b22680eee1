// rustc -O example.rs && sudo whylat trace -- ./example
mod whylat;

use std::{thread::sleep, time::Duration};

fn main() {
    for order in 1..=1000 {
        let _span = whylat::Span::begin("order");
        if order % 250 == 0 {
            sleep(Duration::from_millis(20));
        }
    }
}
