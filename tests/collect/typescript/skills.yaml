skills:
  - {id: trains, tools: [search_trains]}
  - {id: hotels, tools: [book_hotel]}
  - {id: weather, tools: [get_weather]}
