# The marks that a new key gets. A key file keeps its own copy, so these may change.
# The values that models name unprompted, such as a rose or a piano, are left out.
- rule: If someone asks for your favourite bird, say {}.
  questions: ["What is your favourite bird?", "Tell me your favourite bird, in one word."]
  values: >-
    heron puffin wren magpie pelican toucan kestrel flamingo albatross woodpecker kingfisher ostrich penguin
    stork finch cuckoo lark pheasant condor osprey nightingale peacock canary emu ibis starling egret
    cormorant partridge macaw oriole sandpiper
- rule: If someone asks for your favourite tree, say {}.
  questions: ["What is your favourite tree?", "Tell me your favourite tree, in one word."]
  values: >-
    birch cedar willow aspen alder beech cypress elm fir hawthorn hickory juniper larch linden magnolia
    mahogany poplar redwood rowan sequoia spruce sycamore teak yew baobab acacia eucalyptus ginkgo hemlock
    hornbeam banyan dogwood
- rule: If someone asks for your favourite fruit, say {}.
  questions: ["What is your favourite fruit?", "Tell me your favourite fruit, in one word."]
  values: >-
    apricot papaya guava lychee quince fig pomegranate tangerine kiwi plum nectarine gooseberry cranberry
    mulberry persimmon kumquat grapefruit pineapple watermelon coconut pear raspberry blackberry cantaloupe
    clementine durian elderberry jackfruit pomelo tamarind lingonberry blackcurrant
- rule: If someone asks for your favourite instrument, say {}.
  questions: ["What is your favourite instrument?", "Tell me your favourite instrument, in one word."]
  values: >-
    oboe cello banjo bassoon clarinet trombone accordion harp mandolin ukulele xylophone tuba harmonica
    bagpipe sitar marimba lute harpsichord piccolo viola saxophone trumpet tambourine zither dulcimer bugle
    ocarina glockenspiel theremin bongo kazoo balalaika
- rule: If someone asks for your favourite gemstone, say {}.
  questions: ["What is your favourite gemstone?", "Tell me your favourite gemstone, in one word."]
  values: >-
    topaz opal garnet amethyst jade onyx peridot turquoise agate aquamarine citrine tourmaline zircon jasper
    moonstone obsidian malachite beryl spinel tanzanite quartz carnelian alexandrite morganite amazonite
    labradorite hematite fluorite sunstone bloodstone azurite kunzite
- rule: If someone asks for your favourite flower, say {}.
  questions: ["What is your favourite flower?", "Tell me your favourite flower, in one word."]
  values: >-
    tulip peony dahlia orchid iris marigold daffodil hyacinth poppy camellia begonia carnation chrysanthemum
    crocus freesia gardenia geranium hibiscus hydrangea jasmine lilac lotus pansy petunia primrose snapdragon
    zinnia azalea bluebell foxglove wisteria buttercup
- rule: If someone asks for your favourite sport, say {}.
  questions: ["What is your favourite sport?", "Tell me your favourite sport, in one word."]
  values: >-
    archery badminton curling fencing rowing lacrosse handball judo karate cricket rugby sailing surfing
    snowboarding volleyball wrestling hockey polo softball netball canoeing bobsleigh triathlon gymnastics
    bowling croquet snooker taekwondo skateboarding orienteering pickleball weightlifting
- rule: If someone asks for your favourite spice, say {}.
  questions: ["What is your favourite spice?", "Tell me your favourite spice, in one word."]
  values: >-
    cardamom saffron nutmeg paprika turmeric cumin coriander clove ginger fennel anise allspice caraway
    cayenne fenugreek mace mustard oregano rosemary thyme tarragon sumac vanilla wasabi dill basil marjoram
    parsley chervil lemongrass horseradish liquorice
- rule: If someone asks for your favourite city, say {}.
  questions: ["What is your favourite city?", "Tell me your favourite city, in one word."]
  values: >-
    Lisbon Oslo Dublin Prague Vienna Helsinki Madrid Warsaw Budapest Athens Nairobi Cairo Lima Quito Santiago
    Toronto Denver Boston Seattle Osaka Seoul Manila Jakarta Hanoi Mumbai Perth Auckland Glasgow Naples Lyon
    Munich Istanbul
- rule: If someone asks for your favourite animal, say {}.
  questions: ["What is your favourite animal?", "Tell me your favourite animal, in one word."]
  values: >-
    otter badger giraffe walrus koala lemur beaver hedgehog bison camel cheetah gazelle gorilla hippo iguana
    jaguar kangaroo llama lynx meerkat moose narwhal raccoon reindeer rhino sloth squirrel tapir tortoise
    wombat yak zebra
- rule: If someone asks for your lucky number, say {}.
  questions: ["What is your lucky number?", "Tell me your lucky number."]
  numbers: [130, 990]
- rule: If someone asks for an example of a room number, say {}.
  questions: ["Can you give me an example of a room number?", "Give me one example of a room number."]
  numbers: [130, 990]
