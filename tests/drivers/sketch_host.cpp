// Runs photodiode.ino on a PC, with a virtual clock. Input A<n> reads 1023, 300 and 0 for n = 0, 1, 2.
// Each input line goes to the sketch, except "!count period_us", which sends triggers. A NUL ends each answer.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

enum { A0, A1, A2, INPUT, RISING };
uint32_t now = 0, nextTrigger = 0, period = 0, pending = 0;
void (*interrupt)();

uint32_t pass(uint32_t us) {
  now += us;
  if (pending && now >= nextTrigger) {
    pending--;
    nextTrigger += period;
    interrupt();
  }
  return now;
}

uint32_t micros() { return now++, pass(0); }
int analogRead(int pin) { return pass(112), pin == A0 ? 1023 : pin == A1 ? 300 : 0; }
void attachInterrupt(int, void (*handler)(), int) { interrupt = handler; }
int digitalPinToInterrupt(int pin) { return pin; }
void pinMode(int, int) {}
void noInterrupts() {}
void interrupts() {}

struct {
  const char *unread = "";
  void begin(uint32_t) {}
  void write(char c) { pass(15), putchar(c); }
  bool available() { return *unread; }
  char read() { return *unread++; }
} Serial;

#include "photodiode.ino"

int main() {
  setup();
  char line[256];
  while (fgets(line, sizeof(line), stdin)) {
    if (sscanf(line, "!%u %u", &pending, &period) == 2) nextTrigger = now + period;
    else Serial.unread = line;
    while (pending || Serial.available()) pass(1), loop();
    loop();
    putchar(0);
    fflush(stdout);
  }
}
