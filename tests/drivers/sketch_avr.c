// Runs the AVR build of photodiode.ino on simavr's ATmega328P at 16 MHz, as on an Uno. Each input line is one of:
//   w BYTE              sends a byte to the board, and lets its time on the wire pass
//   a MV MV MV          sets A0 to A2, in millivolts
//   t US MV MV MV       adds a pattern that lasts US; it sets A0 to A2, and pulses pin 2 for 20 us
//   r US                runs for US, or until the board has sent a line; then prints the time in us and what it sent
//   s US                the same, but always for all of US
#include <stdio.h>
#include <stdlib.h>

#include <avr_adc.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_hex.h>

enum { CYCLES_PER_US = 16, PULSE_US = 20, BYTE_US = 87, MOST = 1 << 16 };
avr_t *avr;
struct { unsigned us, millivolts[3]; } patterns[MOST];
unsigned added, shown, sentCount, lineEnded;
unsigned char sent[MOST];

void drive(uint32_t port, int line, uint32_t value) { avr_raise_irq(avr_io_getirq(avr, port, line), value); }

void light(const unsigned *millivolts) {
  for (int input = 0; input < 3; input++) drive(AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + input, millivolts[input]);
}

avr_cycle_count_t endPulse(avr_t *avr, avr_cycle_count_t now, void *unused) {
  drive(AVR_IOCTL_IOPORT_GETIRQ('D'), 2, 0);
  return 0;
}

avr_cycle_count_t nextPattern(avr_t *avr, avr_cycle_count_t now, void *unused) {
  light(patterns[shown].millivolts);
  drive(AVR_IOCTL_IOPORT_GETIRQ('D'), 2, 1);
  avr_cycle_timer_register(avr, PULSE_US * CYCLES_PER_US, endPulse, NULL);
  now += (avr_cycle_count_t)patterns[shown++].us * CYCLES_PER_US;
  return shown < added ? now : 0;
}

void onByte(avr_irq_t *irq, uint32_t byte, void *unused) {
  if (sentCount < MOST) sent[sentCount++] = byte;
  lineEnded |= byte == '\n';
}

void run(unsigned us, int untilLine) {
  avr_cycle_count_t end = avr->cycle + (avr_cycle_count_t)us * CYCLES_PER_US;
  while (avr->cycle < end && !(untilLine && lineEnded))
    if (avr_run(avr) != cpu_Running) exit(1);
}

int main(int count, char **arguments) {
  uint32_t size, start, noFlags = 0;
  uint8_t *code = read_ihex_file(arguments[1], &size, &start);
  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_loadcode(avr, code, size, start);
  avr->frequency = CYCLES_PER_US * 1000000;
  avr->vcc = avr->avcc = 5000;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &noFlags);  // neither sleep nor echo
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), onByte, NULL);
  run(2000, 0);

  char line[80];
  unsigned value, mv[3];
  while (fgets(line, sizeof(line), stdin)) {
    if (sscanf(line, "w %u", &value) == 1) {
      drive(AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT, value);
      run(BYTE_US, 0);
    } else if (sscanf(line, "a %u %u %u", mv, mv + 1, mv + 2) == 3) {
      light(mv);
    } else if (sscanf(line, "t %u %u %u %u", &value, mv, mv + 1, mv + 2) == 4 && added < MOST) {
      if (shown == added) avr_cycle_timer_register(avr, 1, nextPattern, NULL);
      patterns[added].us = value;
      for (int input = 0; input < 3; input++) patterns[added].millivolts[input] = mv[input];
      added++;
    } else if (sscanf(line, "%*[rs] %u", &value) == 1) {
      run(value, line[0] == 'r');
      printf("= %llu ", (unsigned long long)avr->cycle / CYCLES_PER_US);
      for (unsigned i = 0; i < sentCount; i++) printf("%02x", sent[i]);
      printf("\n");
      fflush(stdout);
      sentCount = lineEnded = 0;
    }
  }
}
