// For --function: 10 calls of at least 5 ms, every second of which panics, 50 ms apart.
use std::{panic, thread::sleep, time::Duration};

mod book {
    #[inline(never)]
    pub fn add(order: u32) -> u32 {
        super::sleep(super::Duration::from_millis(5));
        assert!(order % 2 == 0);
        order
    }
}

fn main() {
    let mut added = 0;
    panic::set_hook(Box::new(|_| {}));
    for order in 0..10 {
        added += panic::catch_unwind(|| book::add(order)).unwrap_or(0);
        sleep(Duration::from_millis(50));
    }
    assert_eq!(added, 20);
}
