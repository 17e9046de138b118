/* Starts the core, and prints through semihosting. A vendor's SDK would supply all this. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define TICK_CONTROL REGISTER(0xE000E010)
#define TICK_RELOAD REGISTER(0xE000E014)
#define TICK_VALUE REGISTER(0xE000E018)
#define TICK_MASK 0xFFFFFF

extern char data_start[], data_end[], data_image[], bss_start[], end[], stack_top[];
void initialise_monitor_handles(void);
int main(void);

/* The ticks since the last call. */
uint32_t lap(void) {
    static uint32_t last;
    uint32_t now = TICK_VALUE, ticks = (last - now) & TICK_MASK;
    last = now;
    return ticks;
}

void reset(void) {
    COPROCESSOR_ACCESS |= 0xF << 20; /* Turns the FPU on. */
    __asm__ volatile("dsb; isb" ::: "memory");
    TICK_RELOAD = TICK_MASK;
    TICK_CONTROL = 5; /* Counts the core's clock. */
    memcpy(data_start, data_image, data_end - data_start);
    memset(bss_start, 0, end - bss_start);
    initialise_monitor_handles();
    _Exit(main());
}

static void fault(void) {
    _Exit(2);
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {stack_top, reset, fault, fault};
