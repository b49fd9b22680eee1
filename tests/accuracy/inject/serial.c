/* One long device interrupt. */
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "inject.h"

#define SERIAL_BUFFER_BYTES 4000

static int device;

static void prepare_serial(const struct injection *injection)
{
    device = inject_must(open(injection->path, O_WRONLY | O_NOCTTY), injection->path);
    /* On x86, an interrupt moves to its new CPU only after it has fired once more. */
    inject_must(write(device, " ", 1), "write");
    inject_must(tcdrain(device), "tcdrain");
}

/* An emulated UART is never busy, so its handler sends all `size` bytes in one interrupt. */
static struct window fill_serial(const struct injection *injection, uint64_t instant_ns)
{
    static char blanks[SERIAL_BUFFER_BYTES];
    size_t size = injection->size < sizeof(blanks) ? injection->size : sizeof(blanks);
    memset(blanks, ' ', size);
    /* Or the interrupt would begin at an unknown point of the write. */
    inject_must(tcflow(device, TCOOFF), "tcflow");
    inject_must(write(device, blanks, size), "write");
    inject_sleep_until(instant_ns);
    uint64_t start_ns = clock_now_ns();
    inject_must(tcflow(device, TCOON), "tcflow");
    for (int unsent = 1; unsent;)
        inject_must(ioctl(device, TIOCOUTQ, &unsent), "TIOCOUTQ");
    return (struct window){start_ns, clock_now_ns()};
}

const struct injector inject_serial = {"serial", prepare_serial, fill_serial};
