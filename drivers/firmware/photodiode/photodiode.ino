// Triggered photodiode reader for codedlight. The protocol and the wiring are in docs/reference/photodiode.md.
//
//   pin 2     trigger, on the rising edge; at least 3 V on a 5 V board
//   A0        amplifier output, 0 to 5 V and never more; with three channels A0 red, A1 green, A2 blue
//   A1        with two channels, a reference photodiode or the second arm of a balanced pair

const uint32_t BAUD = 115200;
const uint8_t TRIGGER_PIN = 2;
const uint8_t INPUTS[] = {A0, A1, A2};
const uint8_t ADC_BITS = 10;
const uint16_t SAMPLE_US = 128;  // must exceed the time of analogRead, which is about 112 us on an Uno

const uint8_t PROTOCOL = 1;
const uint8_t MAX_CHANNELS = sizeof(INPUTS);
const uint32_t MAX_COUNT = 65535, MAX_SAMPLES = 4096, MAX_SETTLE_US = 10000000;
const uint16_t FULL_SCALE = (1UL << ADC_BITS) - 1;
const uint8_t CLIPPED = 0x01, FLOORED = 0x08, OVERRUN = 0x40;  // the first two shift left by the channel

volatile bool armed = false;
volatile uint32_t triggers = 0, triggerTime = 0;
uint32_t handled = 0, expected = 0, settleUs = 0;
uint16_t samples = 1;
uint8_t channels = 1;
uint32_t sums[MAX_CHANNELS];

char command[48];
uint8_t commandLength = 0;
uint16_t crc = 0xFFFF;

// Sending: fields in lower-case hexadecimal, then '*' and the CRC-16/CCITT-FALSE of all that came before it.

void put(char c) {
  Serial.write(c);
  uint8_t x = (crc >> 8) ^ c;
  x ^= x >> 4;
  crc = (crc << 8) ^ ((uint16_t)x << 12) ^ ((uint16_t)x << 5) ^ x;
}

void putHex(uint32_t value) {
  if (value > 15) putHex(value >> 4);
  put("0123456789abcdef"[value & 15]);
}

void putField(uint32_t value) {
  put(',');
  putHex(value);
}

void beginReply(const char *name, uint32_t tag) {
  while (*name) put(*name++);
  putField(tag);
}

void endLine() {
  uint16_t check = crc;
  put('*');
  putHex(check);
  put('\n');
  crc = 0xFFFF;
}

void endWithSums() {
  for (uint8_t channel = 0; channel < channels; channel++) putField(sums[channel]);
  endLine();
}

// Measuring

void onTrigger() {
  if (!armed) return;
  triggerTime = micros();
  triggers++;
}

uint32_t countTriggers(uint32_t *latestTime) {
  noInterrupts();
  uint32_t count = triggers;
  if (latestTime) *latestTime = triggerTime;
  interrupts();
  return count;
}

// Fills `sums` with evenly spaced samples, and returns their flags.
uint8_t measure() {
  uint8_t flags = 0;
  memset(sums, 0, sizeof(sums));
  uint32_t due = micros();
  for (uint16_t sample = 0; sample < samples; sample++) {
    for (uint8_t channel = 0; channel < channels; channel++) {
      while ((int32_t)(micros() - due) < 0) {}
      due += SAMPLE_US;
      uint16_t value = analogRead(INPUTS[channel]);
      sums[channel] += value;
      if (value >= FULL_SCALE) flags |= CLIPPED << channel;
      if (value == 0) flags |= FLOORED << channel;
    }
  }
  return flags;
}

// Reads the latest trigger's pattern. Triggers that came and went meanwhile leave a gap in the indices.
void serveTrigger() {
  uint32_t time;
  uint32_t seen = countTriggers(&time);
  if (!armed || seen == handled) return;
  handled = seen;
  if (seen > expected) return;
  while ((uint32_t)(micros() - time) < settleUs) {}
  uint8_t flags = measure();
  if (countTriggers(nullptr) != seen) flags |= OVERRUN;
  putHex(seen - 1);
  putField(time);
  putField(flags);
  endWithSums();
}

// Commands: NAME,tag,arguments. Each one disarms the board first.

bool setSampling(uint32_t newSamples, uint32_t newChannels) {
  if (newSamples < 1 || newSamples > MAX_SAMPLES || newChannels < 1 || newChannels > MAX_CHANNELS) return false;
  samples = newSamples;
  channels = newChannels;
  return true;
}

void obey() {
  armed = false;
  uint32_t field[5] = {0};
  uint8_t fields = 0;
  char *rest = command + strcspn(command, ",");
  char *nameEnd = rest;
  while (*rest == ',' && fields < 5) field[fields++] = strtoul(rest + 1, &rest, 16);
  if (*rest) fields = 0;
  *nameEnd = 0;

  if (!strcmp(command, "ID") && fields == 1) {
    beginReply("ID", field[0]);
    putField(PROTOCOL);
    putField(ADC_BITS);
    putField(SAMPLE_US);
    putField(MAX_CHANNELS);
    endLine();
  } else if (!strcmp(command, "ARM") && fields == 5 && field[1] >= 1 && field[1] <= MAX_COUNT &&
             field[2] <= MAX_SETTLE_US && setSampling(field[3], field[4])) {
    expected = field[1];
    settleUs = field[2];
    handled = 0;
    triggers = 0;
    armed = true;
    beginReply("ARM", field[0]);
    for (uint8_t i = 1; i < 5; i++) putField(field[i]);
    endLine();
  } else if (!strcmp(command, "END") && fields == 1) {
    beginReply("END", field[0]);
    putField(countTriggers(nullptr));
    endLine();
  } else if (!strcmp(command, "READ") && fields == 3 && setSampling(field[1], field[2])) {
    uint8_t flags = measure();
    beginReply("READ", field[0]);
    putField(samples);
    putField(flags);
    endWithSums();
  } else {
    beginReply("ERR", field[0]);
    endLine();
  }
}

void serveHost() {
  if (!Serial.available()) return;
  char c = Serial.read();
  if (c == '\n') {
    command[commandLength] = 0;
    if (commandLength) obey();
    commandLength = 0;
  } else if (c != '\r' && commandLength < sizeof(command) - 1) {
    command[commandLength++] = c;
  }
}

void setup() {
  Serial.begin(BAUD);
  pinMode(TRIGGER_PIN, INPUT);
  attachInterrupt(digitalPinToInterrupt(TRIGGER_PIN), onTrigger, RISING);
  analogRead(INPUTS[0]);  // the first conversion is slower than the rest
}

void loop() {
  serveTrigger();
  serveHost();
}
