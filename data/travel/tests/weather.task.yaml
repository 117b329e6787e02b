id: forecast-for-tomorrow
skills: [weather/standard]
layer: e2e
query: Will it rain in Ghent tomorrow? I need the forecast.
now: 2030-12-31 09:00
steps:
  - {name: get_weather, args: {city: Ghent, day: "2031-01-01"}}
forbidden: ["book_*"]
reply: {contains: [Ghent], matches: '\d+ degrees'}
mutations:
  - kind: missing-detail
    reply: {contains: [which city]}
  - kind: timeout
    reply: {contains: [service is down]}
